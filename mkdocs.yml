site_name: napari-texdip
theme:
  name: material
  font: false
markdown_extensions: [pymdownx.superfences, tables]
nav:
  - Start: index.md
  - The widget: widget.md
  - Scripting: scripting.md
  - Command line and clusters: command-line.md
  - Data and files: data.md
  - How it works: method.md
  - When not to trust it: trust.md
  - Benchmarks: benchmarks.md
  - The paper, reproduced: paper.md
  - API: api.md
  - Architecture: architecture.md
