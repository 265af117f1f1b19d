"""The key that every member of a run's cluster must show.

Dask's `Security.temporary` makes one that a node rejects if its clock is behind, and that is slow to make.
"""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

_VALID = timedelta(days=365)  # before and after now


def for_one_run() -> Security:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, pem = x509.Name.from_rfc4514_string("CN=gpexp"), serialization.Encoding.PEM
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - _VALID, now + _VALID)
    public = draft.sign(key, hashes.SHA256()).public_bytes(pem).decode()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    texts = {
        f"tls_{role}_{part}": text
        for role in ("client", "scheduler", "worker")
        for part, text in (("cert", public), ("key", private))
    }
    return Security(require_encryption=True, tls_ca_file=public, **texts)
