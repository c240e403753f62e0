"""Serves a database over HTTP: AWS's protocols, the control API, metrics and the dashboard."""
