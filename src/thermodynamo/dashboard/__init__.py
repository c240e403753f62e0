"""The web dashboard: a static page that polls the control API."""
