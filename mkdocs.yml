site_name: Onceward
strict: true
exclude_docs: site/
not_in_nav: |
  /CONTRIBUTING.md
  /SECURITY.md
  /examples/
  /benchmarks/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
hooks: [docs/site/hooks.py]
theme:
  name: material
  font: false  # they would be fetched from Google
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - admonition
  - toc: {permalink: true}
  - pymdownx.superfences:
      custom_fences:
        - {name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ''}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            signature_crossrefs: true
            members_order: source
            docstring_section_style: list
nav:
  - Start:
      - Overview: index.md
      - assistant.md
      - refunds.md
      - guard.md
      - logs.md
  - Store: [ledger.md, messages.md, state.md, person.md, import-export.md, histories.md, documents.md]
  - Answer: [ask.md, recall.md, statistics.md, sql.md]
  - Act: [actions.md, actions-http.md, operations.md, notifications.md]
  - Connect: [adapters.md, agent.md, models.md, playbook.md, asyncio.md, server.md, mcp.md, hook.md, inspector.md]
  - Choose: [guarantees.md, benchmarks.md, comparison.md, from-mem0.md, upgrading.md]
  - Look up: [reference.md, glossary.md, causes.md, limits.md, architecture.md]
  - Python API: [api.md]  # the hooks add a page for each module
  - Research tools: [runs.md, solve.md, lab.md]
