description: Plan a change in the workspace, make it once the plan is approved, and review the result
nodes:
  plan:
    mode: plan
    ask: true
    tools: ["*:read", bash]
    prompt: >-
      Read what the change in the input touches, and plan the smallest change that does all of it,
      with a way to check it. List as exact calls those that you already know word for word, such
      as a new file or the test command. Once the plan is approved, submit it with those calls.
  build:
    needs: plan
    tools: ["@files", bash]
    prompt: >-
      Carry out the plan, making its exact calls word for word. Run its check, and mend what fails.
    output:
      type: object
      required: [changed, check, passed]
      properties:
        changed: {type: array, items: {type: string}}
        check: {type: string, description: What you ran and what it printed}
        passed: {type: boolean}
  review:
    needs: [plan, build]
    mode: readonly
    tools: ["@files:read", bash]
    prompt: >-
      Read the changed files yourself and compare them with the input and the plan. Report briefly
      what was done, whether the check passed, and what is missing or doubtful.
