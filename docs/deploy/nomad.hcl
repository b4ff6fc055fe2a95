# Runs `routegate watch` from a binary that is installed on the nodes:
#   nomad acl policy apply -namespace default -job routegate-watch routegate-watch nomad-policy.hcl
#   nomad var put nomad/jobs/routegate-watch plan=@routegate.yaml source=@catalog_redis.go redis_password=@password.txt
#   nomad job run -var redis_url=rediss://routegate-apply@HOST:6379 nomad.hcl

variable "redis_url" {
  type        = string
  description = "Any one Redis node, with the user but no password. A url in the plan overrides it."
}

variable "heal" {
  type        = bool
  default     = false
  description = "Put back lost routes. The Redis user then needs the healer's permissions from docs/redis.md."
}

variable "nomad_addr" {
  type    = string
  default = "http://127.0.0.1:4646"
}

variable "binary" {
  type    = string
  default = "/usr/local/bin/routegate"
}

variable "driver" {
  type        = string
  default     = "exec"
  description = "exec runs the binary as nobody. raw_exec runs it as the Nomad agent's user."
}

job "routegate-watch" {
  group "watch" {
    network {
      port "metrics" {}
    }

    service {
      name     = "routegate-watch"
      provider = "nomad"
      port     = "metrics"

      check {
        type     = "http"
        path     = "/healthz"
        interval = "5s"
        timeout  = "2s"

        check_restart {
          limit = 3
          grace = "30s"
        }
      }
    }

    task "watch" {
      driver      = var.driver
      kill_signal = "SIGINT"

      config {
        command = var.binary
        args    = ["watch", "--plan", "${NOMAD_TASK_DIR}/routegate.yaml", "--heal=${var.heal}", "--repin", "--listen", "${NOMAD_ADDR_metrics}"]
      }

      env {
        REDIS_URL  = var.redis_url
        NOMAD_ADDR = var.nomad_addr
      }

      # This sets NOMAD_TOKEN to the job's own identity.
      identity {
        env = true
      }

      # Your plan stays as your pipeline has it. This one adds where the password is.
      template {
        destination = "local/routegate.yaml"
        data        = <<-EOT
          extends: plan.yaml
          redis: {password_file: ../secrets/redis-password}
        EOT
      }

      template {
        destination   = "local/plan.yaml"
        data          = "{{ with nomadVar \"nomad/jobs/routegate-watch\" }}{{ .plan }}{{ end }}"
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }

      # Add a template like this one for each other file that the plan names.
      template {
        destination   = "local/catalog_redis.go"
        data          = "{{ with nomadVar \"nomad/jobs/routegate-watch\" }}{{ .source }}{{ end }}"
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }

      template {
        destination   = "secrets/redis-password"
        data          = "{{ with nomadVar \"nomad/jobs/routegate-watch\" }}{{ .redis_password }}{{ end }}"
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }

      resources {
        cpu    = 100
        memory = 512
      }
    }
  }
}
