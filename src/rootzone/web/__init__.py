"""The dashboard, leaf marking and the HTTP API."""
