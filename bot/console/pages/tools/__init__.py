"""Tools: what the model may use and who decides, MCP servers, skills and agents."""

from bot.console.pages.tools import agents, approvals, catalog, servers
from bot.console.visit import Routes

routes = Routes()
for _tab in (catalog, approvals, servers, agents):
    routes.pages |= _tab.routes.pages
    routes.actions |= _tab.routes.actions
