# What a plan's `nomad` inventory reads. Add a block for each namespace that it names.
node {
  policy = "read"
}

namespace "default" {
  capabilities = ["read-job"]
}
