package finding

// CutShort means that the timeout or a signal ended the command.
const CutShort Code = "cut-short"

// BadInput stands in a report file for a command that refused its flags or its plan.
const BadInput Code = "bad-input"
