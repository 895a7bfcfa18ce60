prompts:
  - "{{answer}}"
  - "Say {{answer}}"
providers:
  - { id: echo, label: left }
  - { id: echo, label: right }
evaluateOptions: { repeat: 2 }
tests:
  - vars: { answer: "42" }
    description: no id
    assert:
      - { type: equals, value: "42" }
