"""The dashboard: a Textual app that monitors a hub and sends it the user's commands.

Each module imports only modules listed after it:

app             creates and connects the parts
main_screen     the connection bar, one view, the notices and the key bar
actions         the table that defines keys, the key bar, the palette and help
selectors       the target of each action
handlers/       the effect of each action
dialogs/        modal dialogs
context         `Action`, and the protocols through which actions reach the app
notices         errors and pending decisions
views/          monitor, connections, log and library
library_search  queries to the reference library
hub_connection  the connection to the hub, and history queries
model/          state, independent of Textual
theme           the default theme and shared CSS
"""
