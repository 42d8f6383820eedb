description: Review something for faults from three sides, and keep only what a second look confirms
nodes:
  survey:
    prompt: >-
      Find what the input asks you to audit. Describe what it is for and list the parts that matter
      most, with the path or address of each. Judge nothing yet.
  correctness:
    needs: survey
    prompt: >-
      Read the surveyed parts. Report what is wrong, contradictory or missing, with the case in
      which it fails. Quote your evidence. An empty list is a good answer.
    output: &findings
      type: array
      maxItems: 12
      items:
        type: object
        required: [where, problem, evidence, severity]
        properties:
          where: {type: string}
          problem: {type: string}
          evidence: {type: string}
          severity: {enum: [high, medium, low]}
  risk:
    needs: survey
    prompt: >-
      Read the surveyed parts. Report what could lose data, money or privacy, or let in someone
      who should stay out. Quote your evidence. An empty list is a good answer.
    output: *findings
  upkeep:
    needs: survey
    prompt: >-
      Read the surveyed parts. Report what is needlessly complicated, repeated or out of date, where
      that has a real cost. Quote your evidence. An empty list is a good answer.
    output: *findings
  report:
    needs: [correctness, risk, upkeep]
    prompt: >-
      Check each finding against its source, and drop those that you cannot confirm. Merge
      repeats. Write a short report, worst first, with the place and a fix for each finding, and
      end with what was not examined.
