"""Write .env: new passwords for docker-compose.yml, and the settings that point `unshade` at that stack."""

import secrets
import sys
from pathlib import Path


def settings() -> dict[str, str]:
    postgres, redis, s3, flower = (secrets.token_hex(16) for _ in range(4))
    return {
        "POSTGRES_PASSWORD": postgres,
        "REDIS_PASSWORD": redis,
        "S3_PASSWORD": s3,
        "FLOWER_PASSWORD": flower,
        "UNSHADE_DATABASE_URL": f"postgresql://unshade:{postgres}@127.0.0.1:5432/unshade",
        "UNSHADE_BROKER_URL": f"redis://:{redis}@127.0.0.1:6379/0",
        "UNSHADE_SCRATCH_URL": "s3://scratch",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
        "AWS_ACCESS_KEY_ID": "unshade",
        "AWS_SECRET_ACCESS_KEY": s3,
        "AWS_DEFAULT_REGION": "us-east-1",
    }


def main() -> None:
    path = Path(".env")
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        sys.exit(".env exists, and was kept: the database's volume knows only the password in it")
    path.write_text("".join(f"export {name}={value}\n" for name, value in settings().items()))
    print("Wrote .env. Flower's login is unshade, with FLOWER_PASSWORD from that file.")


if __name__ == "__main__":
    main()
