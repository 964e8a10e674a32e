site_name: tinynet
theme:
  name: material
  font: false
plugins:
  - search
  - gradviz
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
markdown_extensions:
  - pymdownx.superfences
  - mkdocs_gradviz  # for Zensical, which does not load the plugin
