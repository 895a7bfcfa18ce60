prompts:
  - "{{answer}}"
providers:
  - echo
tests:
  - vars: { id: parts, answer: a }
    assert:
      - type: javascript
        metric: quality
        value: |
          const part = (pass) => ({ pass, score: Number(pass), reason: "part" });
          return { pass: true, score: 0.7, reason: "good enough", namedScores: { stars: 4 },
                   componentResults: [part(true), part(true), part(false)] };
  - vars: { id: set, answer: a }
    assert:
      - type: assert-set
        metric: either
        threshold: 0.5
        assert:
          - { type: contains, value: a, metric: has-a }
          - { type: contains, value: b, metric: either }
  - vars: { id: weighted, answer: a, topic: tone }
    assert:
      - { type: contains, value: a, metric: "{{topic}}", weight: 3 }
      - { type: contains, value: b, metric: "{{topic}}" }
  - vars: { id: weightless, answer: a }
    assert:
      - { type: contains, value: b, metric: watched, weight: 0 }
  - vars: { id: one-star, answer: a }
    assert:
      - type: javascript
        metric: quality
        value: '({ pass: false, score: 0.1, reason: "poor", namedScores: { stars: 1 } })'
  - vars: { id: hidden, answer: a, expected: sk-not-a-real-key-0000000000000000 }
    assert:
      - { type: equals, value: a }
  - vars: { id: transformed, answer: a }
    assert:
      - { type: equals, value: A, transform: "output.toUpperCase()" }
