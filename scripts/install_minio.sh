#!/bin/sh
# Installs conda-forge's MinIO server into the folder given, unless there is one already.
set -eu
if command -v minio >/dev/null || [ -x "$1/bin/minio" ]; then
  exit 0
fi
for installer in micromamba mamba conda; do
  if command -v $installer >/dev/null; then
    exec $installer create --yes --quiet --prefix "$1" --override-channels -c conda-forge minio-server
  fi
done
echo "Installing MinIO takes micromamba, mamba or conda. Or put a minio program on the PATH." >&2
exit 1
