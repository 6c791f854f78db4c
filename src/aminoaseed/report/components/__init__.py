"""The building blocks of an offline HTML page: panels, tables, plots and 3D backbones."""
