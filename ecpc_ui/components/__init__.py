"""Page components: controls, blocks, charts, colors and text formatting. Independent of Streamlit."""
