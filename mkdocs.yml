site_name: bayescal
# The site mirrors the repository, so that every link also works between the plain files.
docs_dir: .
site_dir: build/site
exclude_docs: |
  *
  !/README.md
  !/CONTRIBUTING.md
  !/docs/**/*.md
  !/docs/*.png
  !/notebooks/*.ipynb
  !/reference/*.md
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

hooks: [docs/reference.py]
plugins:
  - same-dir
  - search
  - mkdocs-jupyter: {include: ["*.ipynb"], cache: false}
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - README.md
