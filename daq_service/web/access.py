"""The routes by which a client and the service authenticate each other."""

import os
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from daq_service.client.discovery import proof_of
from daq_service.web.commands import Body
from daq_service.web.context import SIGN_IN_PATH, WebContext


@dataclass(frozen=True, slots=True)
class Hello:
    proof: str
    port: int
    stamp: str
    private: bool
    pid: int


class CodeBody(Body):
    path: str = Field(SIGN_IN_PATH, max_length=500)


def access_routes(context: WebContext) -> APIRouter:
    routes = APIRouter(tags=["access"])
    credentials = context.credentials

    @routes.get("/api/hello")
    async def hello(challenge: Annotated[str, Query(max_length=100)] = "") -> Hello:
        """`proof` is the HMAC-SHA256 of `PORT:CHALLENGE` under the token, in hex: check it before
        sending the token. A command with `stamp` as `Rigwatch-Stamp` expires 2 s from now."""
        proof = proof_of(credentials.token, challenge, context.port)
        return Hello(proof, context.port, context.freshness.stamp(), context.private, os.getpid())

    @routes.post("/api/codes")
    async def issue_code(body: CodeBody) -> dict[str, str]:
        """A code with which one GET of `path`, as `?code=`, passes without the token."""
        return {"code": credentials.issue(body.path)}

    @routes.get(SIGN_IN_PATH, include_in_schema=False)
    async def sign_in() -> dict[str, str]:
        return {"token": credentials.token}

    return routes
