site_name: cwcc
site_description: When during training does weight decay decide whether a Transformer reasons or memorizes?
use_directory_urls: false  # so that the built pages also open straight from the disk

theme:
  name: material
  font: false  # the site fetches nothing from elsewhere
  features: [content.code.copy, navigation.indexes, navigation.sections]

# With --strict, a page left out of the navigation or a link to a missing heading fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

nav:
  - index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/own-data.md
      - how-to/sweeps.md
      - how-to/add-seeds.md
      - how-to/find-window.md
      - how-to/interventions.md
      - how-to/python.md
      - how-to/analysis.md
      - how-to/loggers.md
      - how-to/clusters.md
      - how-to/own-model.md
      - how-to/own-loop.md
  - Reference:
      - reference/config.md
      - reference/tasks.md
      - reference/outputs.md
      - reference/api.md
      - readings.md
      - performance.md
      - architecture.md
  - Findings:
      - findings/index.md
      - findings/reproduction.md
      - findings/cliff.md
      - findings/edge.md
      - findings/fate.md
      - findings/interventions.md
      - findings/modern.md
      - findings/travel.md
      - findings/facts.md
      - findings/triggered.md
      - findings/theory.md
      - findings/intervals.md
  - glossary.md
