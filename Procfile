worker: sayso run
