description: Answers questions about CSV files in the workspace
prompt: |
  Find the file and look at its first lines. Use column_stats for figures; never add up by hand.
builtins: ["@files:read"]
mcp_servers: []
tools:
  - name: column_stats
    description: The count, sum, mean, median and range of one column of a CSV file.
    python_file: column_stats.py
    policy: {writes: false, asks: false, outward: false}
    parameters:
      type: object
      properties:
        path: {type: string, description: Relative to the workspace}
        column: {type: string}
        delimiter: {enum: [",", ";", "\t"], default: ","}
      required: [path, column]
