description: Put a question to three independent views, and weigh them into one recommendation
nodes:
  advocate:
    prompt: Make the strongest honest case for the boldest good option in the input.
    output: &view
      type: object
      required: [position, reasons, would_change_my_mind]
      properties:
        position: {type: string}
        reasons: {type: array, minItems: 1, maxItems: 5, items: {type: string}}
        would_change_my_mind: {type: string}
  sceptic:
    prompt: >-
      Suppose that the obvious answer to the input was chosen, and failed within a year. Work out
      why, and say what to do instead.
    output: *view
  pragmatist:
    prompt: Find the answer to the input that costs least time and money and is easiest to undo.
    output: *view
  chair:
    needs: [advocate, sceptic, pragmatist]
    tools: []
    prompt: >-
      Recommend one course in the first sentence. Then say where the views agree, what the real
      disagreement is, and which fact would settle it. Weigh reasons, not votes.
