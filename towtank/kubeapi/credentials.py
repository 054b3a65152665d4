"""The certificate and the tokens of one run's API servers."""

import datetime
import hmac
import ipaddress
import secrets
import ssl
import tempfile
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from towtank.kubeapi.status import StatusError


@dataclass(frozen=True)
class Credentials:
    # In PEM. The certificate signs itself, so it is also the authority that clients trust.
    certificate: str
    key: str = field(repr=False)
    secret: str = field(repr=False)

    @classmethod
    def generate(cls, host: str) -> "Credentials":
        """`host` is an IP address."""
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "towtank")])
        names = [x509.IPAddress(ipaddress.ip_address(host)), x509.DNSName("localhost")]
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=365))
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(certificate.public_bytes(pem).decode(), private.decode(), secrets.token_hex(24))

    def token(self, source: str = "") -> str:
        """With `source`, its bearer calls from that cluster."""
        return f"{self.secret}.{source}" if source else self.secret

    def source_of(self, authorization: str) -> str:
        """The cluster that a call with this header comes from, if not the server's own. Raises StatusError."""
        scheme, _, token = authorization.partition(" ")
        secret, _, source = token.strip().partition(".")
        if scheme.lower() != "bearer" or not secret.isascii() or not hmac.compare_digest(secret, self.secret):
            raise StatusError("Unauthorized", "Unauthorized")
        return source

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The ssl module takes keys only from files. This one is private, and gone in a moment.
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(self.certificate + self.key)
            file.flush()
            context.load_cert_chain(file.name)
        return context
