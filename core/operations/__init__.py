"""What a person can do, whichever front end they use.

An operation is a typed function of `(tx, rt, person, ...)`. It checks the person's rights, raises
UserError if it refuses, and returns data. Front ends only parse the request and draw the answer.

- A front end runs an operation in a transaction, and rolls that back if the operation raises.
- One that acts in a chat takes the chat's `address` next. The front end vouches that the person is
  in a group that it names, since only the platform knows who is.
- One that waits for files, the network or a model is a coroutine of `(rt, person, ...)`, and opens
  its own transactions.

Operations on jobs, reminders and areas are in `jobs.operations`.
"""
