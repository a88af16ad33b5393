"""Apache Kafka, set up to ask for and refuse what managed services are documented to."""

import subprocess
from pathlib import Path

from tests.security.managed.identity import AUDIENCE, public_keys
from tests.security.secured import USER, SecuredKafka
from tests.support.tools import java, kafka_classpath

AWS_REGION, AWS_SECRET = "eu-west-1", "made-up-Vb42-secret"
_OAUTH = "org.apache.kafka.common.security.oauthbearer"
# A listener logs in itself too, if only with an unsigned token that nothing reads.
_LOGIN = f'{_OAUTH}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'


class ManagedKafka(SecuredKafka):
    listeners = (("OAUTH", "SASL_SSL"), ("IAM", "SASL_SSL"))

    def __init__(self, folder: Path, certificates: Path, token_keys: str | None = None) -> None:
        """`token_keys` is the key set that tokens are checked with, by default that of the simulated provider."""
        super().__init__(folder, certificates)
        keys, sources = self.folder / "jwks.json", Path(__file__).parent.glob("*.java")
        keys.write_text(token_keys or public_keys())
        compiler = [java(), "--module", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
        jars = ":".join(map(str, Path(kafka_classpath()).parent.glob("kafka-clients-*.jar")))
        subprocess.run([*compiler, "-classpath", jars, "-d", self.folder, *sources], check=True)
        self._classpath += f":{self.folder}"
        self._jvm_options.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}")
        oauth, iam = "listener.name.oauth.oauthbearer", "listener.name.iam.oauthbearer"
        self._settings |= {
            "create.topic.policy.class.name": "TopicPolicy",
            "connections.max.reauth.ms": 3_600_000,  # with any value, a connection ends when its token does
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "sasl.oauthbearer.clock.skew.seconds": 0,
            f"{oauth}.sasl.jaas.config": f"{_LOGIN};",
            f"{oauth}.sasl.server.callback.handler.class": f"{_OAUTH}.OAuthBearerValidatorCallbackHandler",
            f"{iam}.sasl.jaas.config": f'{_LOGIN} user="{USER}" region="{AWS_REGION}" secret="{AWS_SECRET}";',
            f"{iam}.sasl.server.callback.handler.class": "IamValidator",
        }
