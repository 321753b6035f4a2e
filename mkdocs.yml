site_name: dfdx
site_description: Diagnostics for logistic regression and predicted probabilities
strict: true
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            force_inspection: true
            show_docstring_other_parameters: false
            separate_signature: true
nav:
  - index.md
  - Guides: [biostatistics.md, credit.md, machine-learning.md, effects.md, dependence.md, charts.md]
  - Large data: [large-data.md, many-scores.md, many-patterns.md, distributed.md, performance.md]
  - Look up: [inputs.md, formulas.md, reference.md, glossary.md, model-file.md, limits.md, coming-from.md]
  - Statistics: [methods.md, scan.md, leverage.md, size-and-power.md]
  - contributing.md
