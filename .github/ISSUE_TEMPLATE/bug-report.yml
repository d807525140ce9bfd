name: Bug report
description: Something does not work as the manual says.
labels: [bug]
body:
  - type: markdown
    attributes:
      value: Never paste an API key. If you have found a security flaw, follow SECURITY.md instead of filing it here.
  - type: textarea
    id: what-happened
    attributes:
      label: What happened
      description: What you typed, what you expected, and what you got. Copy any error whole, with its code.
    validations:
      required: true
  - type: input
    id: host
    attributes:
      label: Coding tool and its version
      placeholder: OpenCode 2.2.5
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Output of anycursor doctor
      description: It holds no key and no email address. If the fault is in a model's behaviour, add --live.
      render: text
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: The last lines of the log
      description: >-
        The log is ~/.local/state/anycursor/anycursor.log. It holds your prompts only if you set logLevel to debug.
        The requestId of a failed run is what Cursor's support would ask for.
      render: text
