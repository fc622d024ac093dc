version: "2"

run:
  relative-path-mode: gitroot
  build-tags: [browser, stock]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]

  settings:
    errcheck:
      # Each of these abandons something whose failure is already being reported.
      exclude-functions:
        - (github.com/libp2p/go-libp2p/core/network.MuxedStream).Reset
        - (github.com/libp2p/go-libp2p/core/network.Stream).Reset
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods, disableChecksOnConstants]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: var-naming

    # The layout's import order. Each layer lists what it may use of this
    # module; tests may assemble whatever they need.
    depguard:
      rules:
        leaves:
          files: ["${base-path}/dag/**", "${base-path}/protocol/wire/**", "${base-path}/internal/p2p/**", "!$test"]
          list-mode: lax
          deny: &nothing-else
            - pkg: github.com/copse-p2p/copse/dag
              desc: &order imports point up the layout in docs/architecture.md
            - {pkg: github.com/copse-p2p/copse/protocol, desc: *order}
            - {pkg: github.com/copse-p2p/copse/repair, desc: *order}
            - {pkg: github.com/copse-p2p/copse/node, desc: *order}
            - {pkg: github.com/copse-p2p/copse/cmd, desc: *order}
        protocol:
          files: ["${base-path}/protocol/**", "!$test"]
          list-mode: lax
          allow: [github.com/copse-p2p/copse/protocol/]
          deny: *nothing-else
        repair:
          files: ["${base-path}/repair/**", "!$test"]
          list-mode: lax
          deny: *nothing-else
        store-and-clock:
          files: ["${base-path}/node/store/**", "${base-path}/node/clock/**", "!$test"]
          list-mode: lax
          allow: [github.com/copse-p2p/copse/protocol/]
          deny: *nothing-else
        replica-and-client:
          files: ["${base-path}/node/replica/**", "${base-path}/node/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/copse-p2p/copse/protocol/
            - github.com/copse-p2p/copse/repair$
            - github.com/copse-p2p/copse/node/store
            - github.com/copse-p2p/copse/node/clock
          deny: *nothing-else
        space:
          files: ["${base-path}/node/space/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/copse-p2p/copse/dag$
            - github.com/copse-p2p/copse/protocol/
            - github.com/copse-p2p/copse/repair$
            - github.com/copse-p2p/copse/node/store
            - github.com/copse-p2p/copse/node/clock
            - github.com/copse-p2p/copse/node/client
          deny: *nothing-else
        folder:
          files: ["${base-path}/node/folder/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/copse-p2p/copse/dag$
            - github.com/copse-p2p/copse/node/store
            - github.com/copse-p2p/copse/node/clock
            - github.com/copse-p2p/copse/node/space
            - github.com/copse-p2p/copse/node/folder/
          deny: *nothing-else
        node:
          files: ["${base-path}/node/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/copse-p2p/copse/node/api, desc: *order}
        state-machines:
          files: ["${base-path}/dag/**", "${base-path}/protocol/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os$, desc: dag and protocol do no I/O}
            - {pkg: net$, desc: dag and protocol do no I/O}
        badger:
          files: ["!${base-path}/node/store/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/dgraph-io/badger, desc: only node/store names Badger}
            - {pkg: github.com/ipfs/go-ds-badger, desc: only node/store names Badger}
