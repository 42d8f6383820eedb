description: Find the cause of a problem by testing rival explanations side by side
nodes:
  observe:
    ask: true
    tools: &looking ["*:read", bash]
    mode: readonly
    prompt: >-
      Establish the facts of the problem in the input: what happens, since when, and what changed
      then. Ask the person only for what you cannot look up. Then name the two likeliest causes,
      which must differ in what they predict.
    output:
      type: object
      required: [facts, first, second]
      properties:
        facts: {type: array, items: {type: string}}
        first: {type: string}
        second: {type: string}
  test-first:
    needs: observe
    tools: *looking
    mode: readonly
    prompt: Try to disprove the first explanation. Say what you checked and what you saw.
    output: &verdict
      type: object
      required: [explanation, verdict, evidence]
      properties:
        explanation: {type: string}
        verdict: {enum: [supported, refuted, open]}
        evidence: {type: array, items: {type: string}}
  test-second:
    needs: observe
    tools: *looking
    mode: readonly
    prompt: Try to disprove the second explanation. Say what you checked and what you saw.
    output: *verdict
  conclude:
    needs: [observe, test-first, test-second]
    tools: []
    prompt: >-
      State the cause and how sure the evidence makes you, then the fix. If neither explanation
      holds, say so and name the next thing to check. Keep what was seen apart from what is inferred.
