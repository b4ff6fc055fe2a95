version: "2"
run:
  build-tags: [bench, chaos, orchestrators, tools]
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
