"""A throwaway authority and certificates, made with the openssl program."""
import ssl
import subprocess


class Certificates:
    def __init__(self, folder):
        self.folder = folder
        self.issue("authority", signed=False)
        self.issue("server")

    def issue(self, name, signed=True):
        signer = ["-CA", "authority.crt", "-CAkey", "authority.key"] if signed else []
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-keyout",
                        f"{name}.key", "-out", f"{name}.crt", *signer],
                       cwd=self.folder, check=True, capture_output=True)

    def settings(self, name="server"):
        return {
            "tls_cert_file": self.folder / f"{name}.crt",
            "tls_key_file": self.folder / f"{name}.key",
            "tls_ca_cert_file": self.folder / "authority.crt"
        }

    def context(self, name="server"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(self.folder / "authority.crt")
        if name:
            context.load_cert_chain(self.folder / f"{name}.crt", self.folder / f"{name}.key")
        return context
