prompts:
  - "{{answer}}"
providers:
  - echo
tests:
  - vars: { id: "007", answer: Paris }
    metadata: { family: geography }
    assert:
      - { type: equals, value: Paris, metric: correct }
  - vars: { id: "7", answer: Lyon }
    assert:
      - { type: equals, value: Paris, metric: correct }
      - { type: contains, value: L }
  - description: no id
    vars: { answer: "42" }
    assert:
      - { type: contains, value: "4", metric: correct }
      - { type: contains, value: "5", metric: correct }
  - vars: { id: broken, answer: x }
    options: { transform: "output.missing.field" }
    assert:
      - { type: equals, value: x, metric: correct }
  - vars: { id: unchecked, answer: y }
  - vars: { id: nograder, answer: z }
    assert:
      - { type: llm-rubric, value: is polite, provider: echo, metric: polite }
