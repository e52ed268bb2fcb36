#!/bin/sh
# run.sh BUILD-FOLDER: checks the page with prettier and eslint, and its JSDoc types with tsc.
# They are installed in the build folder. With a second argument, --write, prettier rewrites the files.
set -eu
viewer=$(realpath "$(dirname "$0")/..")
build=$(realpath "$1")/viewer
export LINT_PACKAGES="$build/lint-packages"
status=0

"$viewer/install-packages.sh" "$viewer" "$build/packages"
"$viewer/install-packages.sh" "$viewer/lint" "$LINT_PACKAGES"
cat >"$LINT_PACKAGES/tsconfig.json" <<END
{
  "extends": "$viewer/lint/tsconfig.json",
  "compilerOptions": {"paths": {"uplot": ["$build/packages/node_modules/uplot/dist/uPlot.d.ts"]}}
}
END
cd "$viewer"
PATH=$LINT_PACKAGES/node_modules/.bin:$PATH
prettier --config lint/package.json --log-level warn "${2:---check}" bundle.js lint/*.js page/*.js page/*.ts page/*.css ||
    status=1
eslint --config lint/eslint.config.js --max-warnings 0 bundle.js lint/*.js page || status=1
tsc --project "$LINT_PACKAGES" || status=1
exit "$status"
