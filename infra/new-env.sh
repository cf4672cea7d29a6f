#!/bin/sh
# Writes .env beside docker-compose.yml, with fresh secrets. It never replaces one,
# and adds only the secret key to a .env of release 0.2.0 or earlier.
set -eu
domain=${1:?usage: infra/new-env.sh DOMAIN}
secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

cd "$(dirname "$0")/.."
umask 077
if [ -f .env ] && ! grep -q '^CARELENS_SECRET_KEY=' .env; then
    printf '\nCARELENS_SECRET_KEY=%s\n' "$(secret)" >> .env
    echo "Added CARELENS_SECRET_KEY to .env. Keep a copy apart from the backups."
    exit
fi
set -o noclobber
cat > .env <<END
CARELENS_DOMAIN=$domain
POSTGRES_PASSWORD=$(secret)
REDIS_PASSWORD=$(secret)
CARELENS_METRICS_TOKEN=$(secret)
# Encrypts authenticator, webhook and push secrets. No backup contains it.
CARELENS_SECRET_KEY=$(secret)
# To email alerts and invitations:
# CARELENS_SMTP_URL=smtp://user:password@mail.example.org:587
# CARELENS_MAIL_FROM=carelens@example.org
END
echo "Wrote .env. Keep a copy of its CARELENS_SECRET_KEY apart from the backups."
