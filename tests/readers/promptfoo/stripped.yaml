prompts:
  - "{{answer}}"
providers:
  - echo
env: { PROMPTFOO_STRIP_RESPONSE_OUTPUT: "true", PROMPTFOO_STRIP_PROMPT_TEXT: "true" }
tests:
  - vars: { id: leak, answer: the password is swordfish }
    assert:
      - { type: not-contains, value: password }
