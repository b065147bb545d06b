# Run by "make release".
version: 2
project_name: hbindex

snapshot:
  # goreleaser's own is the same for every commit of a clone without a remote.
  version_template: "{{ .Env.HBINDEX_VERSION }}"

before:
  hooks:
    - go run -trimpath ./packaging/generate .cache/generated v{{ .Version }}

builds:
  - main: ./cmd/hbindex
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X hbindex/internal/cli.release=v{{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - name_template: "hbindex_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs
      - sample
      - {src: .cache/generated/completions/*, dst: completions}
      - {src: .cache/generated/man/*, dst: man/man1}
      - {src: packaging/prometheus/alerts.yaml, strip_parent: true}

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The hbindex maintainers
    description: Index HBase tables into Solr, Elasticsearch, OpenSearch, index tables or a local index
    license: Apache-2.0
    section: database
    umask: 0o022
    contents:
      - {src: sample, dst: /usr/share/hbindex/sample, type: tree}
      - {src: docs/job.schema.json, dst: /usr/share/hbindex/job.schema.json}
      - {src: packaging/prometheus/alerts.yaml, dst: /usr/share/hbindex/alerts.yaml}
      - {src: docs, dst: /usr/share/doc/hbindex/docs, type: tree}
      - {src: README.md, dst: /usr/share/doc/hbindex/README.md}
      - {src: LICENSE, dst: /usr/share/doc/hbindex/LICENSE}
      - {src: .cache/generated/man/*, dst: /usr/share/man/man1/}
      - {src: .cache/generated/completions/hbindex.bash, dst: /usr/share/bash-completion/completions/hbindex}
      - {src: .cache/generated/completions/hbindex.fish, dst: /usr/share/fish/vendor_completions.d/hbindex.fish}
      - {src: .cache/generated/completions/_hbindex, dst: /usr/share/zsh/vendor-completions/_hbindex, packager: deb}
      - {src: .cache/generated/completions/_hbindex, dst: /usr/share/zsh/site-functions/_hbindex, packager: rpm}
      - {src: packaging/linux/hbindex-follow.service, dst: /usr/lib/systemd/system/hbindex-follow.service}
      # It may hold a password. systemd reads it as root.
      - {src: packaging/linux/follow.env, dst: /etc/hbindex/follow.env, type: config|noreplace, file_info: {mode: 0o600}}
    scripts:
      postinstall: packaging/linux/postinstall
      preremove: packaging/linux/preremove
      postremove: packaging/linux/postremove
    overrides:
      deb: {dependencies: [passwd], recommends: [ca-certificates]}
      rpm: {dependencies: [shadow-utils]}

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
