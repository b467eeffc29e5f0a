"""`tabrelay demo`: a street editor, an agent that redesigns it, and narration.

street.py         the street and its tools, which the page and the simulated tab share
site/, server.py  the editor as a web page, and its HTTP server
simulated_tab.py  replaces the page when there is no browser; snapshot.py renders its image
agent.py          an MCP client on a real `tabrelay stdio`
tour.py           the sequence of calls and its narration
main.py           runs the tour beside the dashboard, and cleans up
"""
