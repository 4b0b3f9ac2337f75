"""Where the kiosk's screen and the operator's console are served."""

from typing import Annotated, Self

from pydantic import Field, model_validator
from pydantic_settings import NoDecode

from kioskd.settings.section import Section, UserPath, listed


class WebSettings(Section):
    port: int = Field(8080, ge=0, le=65535, description="The HTTP port, always on loopback. 0 takes a free one.")
    host: str | None = Field(None, description="An address to serve HTTPS on as well, such as 0.0.0.0.")
    tls_port: int = Field(8443, ge=1, le=65535, description="The HTTPS port, with web.host.")
    certificate: UserPath | None = Field(None, description="The PEM certificate chain for HTTPS.")
    private_key: UserPath | None = Field(None, description="The certificate's PEM key, unless it is in the same file.")
    names: Annotated[tuple[str, ...], NoDecode, listed] = Field(
        (), description="The host names by which operators reach this kiosk. IP addresses and localhost always work."
    )

    @model_validator(mode="after")
    def _private_beyond_loopback(self) -> Self:
        if self.host and not self.certificate:
            raise ValueError("web.host needs web.certificate, or passwords would travel in clear")
        if self.certificate and not self.host:
            raise ValueError("web.certificate needs web.host, the address to serve HTTPS on")
        return self
