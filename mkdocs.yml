site_name: keras-sam
hooks: [docs/generate.py]
exclude_docs: "*.py"
use_directory_urls: false
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
markdown_extensions: [attr_list, mkdocs-click]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_", "!^(build|call|compute_.*|from_config|get_config|update_step)$"]
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guides:
      - guides/first-model.md
      - guides/few-labels.md
      - guides/text-with-a-table.md
      - guides/run-a-ticket-router.md
      - guides/find-the-rare-ones.md
      - guides/your-own-keras-model.md
      - guides/deploying.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - outputs.md
      - input-files.md
      - text.md
      - models.md
      - pretrained.md
      - explanations.md
      - compare.md
      - deployment.md
      - model-folder.md
  - Measurements:
      - accuracy.md
      - decisions.md
      - operating.md
      - performance.md
      - papers.md
  - contributing.md
