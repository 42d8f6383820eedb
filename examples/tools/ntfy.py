"""Push notifications to a phone"""

import httpx
from pydantic import BaseModel, Field

from sayso import Context, Policy, Preview, Result, ToolError, tool


class Push(BaseModel):
    message: str = Field(min_length=1, max_length=1000)
    priority: int = Field(3, ge=1, le=5, description="5 is urgent")


def preview(push: Push) -> Preview:
    return Preview(f"Push to your phone at priority {push.priority}", push.message)


@tool(policy=Policy(outside=False), needs=["NTFY_URL"], preview=preview, timeout=30)
async def push_notification(push: Push, ctx: Context) -> Result:
    """Send a push notification through ntfy."""
    async with httpx.AsyncClient(timeout=20) as client:
        headers = {"Priority": str(push.priority)}
        reply = await client.post(ctx.setting("NTFY_URL"), content=push.message, headers=headers)
    if reply.is_error:
        raise ToolError("refused", f"ntfy answered {reply.status_code}.", "Check NTFY_URL.")
    return Result("Sent.", refs=[f"ntfy:{reply.json()['id']}"])
