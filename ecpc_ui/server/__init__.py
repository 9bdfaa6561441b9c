"""The server side of panels: WebSocket and HTTP routes, sessions and jobs. Updates need no Streamlit rerun."""
