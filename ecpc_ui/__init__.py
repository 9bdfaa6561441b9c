"""The web app's components, server, views and HTML report."""
