site_name: pinnkit
site_description: Physics-informed neural networks that solve a PDE as it stands on paper
site_dir: build/site
strict: true

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
      base_path: !relative $config_dir
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            extensions: [docs/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Gallery: gallery.md
  - How to:
      - Stating a problem: problems.md
      - Geometry: geometry.md
      - Your own PDE: own-pde.md
      - Solving: solving.md
      - Pieces or one network: pieces.md
      - What training decided: strategy.md
      - The hybrid KAN + MLP: hybrid.md
      - Inverse problems: inverse.md
      - Checking a solution: checking.md
      - Plots: plots.md
      - Saving and exporting: saving.md
      - Classical solvers: classical.md
      - Speed: speed.md
      - Troubleshooting: troubleshooting.md
      - Coming from DeepXDE: deepxde.md
  - Background:
      - PINN or classical?: choosing.md
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - Beside other libraries: peers.md
      - Limits: limits.md
      - Architecture: architecture.md
  - Reference:
      - API: api.md
      - Changelog: changelog.md
