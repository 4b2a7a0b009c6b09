# Leaves each repository in or near the top of the working folder with one commit: its files as they
# stand. The image's history could hold the answer, in a later commit, a reflog or a loose object.
# With an argument, files were changed to plant a fault, and nothing may show which.
set -e
git() { command git -c safe.directory='*' -c core.hooksPath=/dev/null -c gc.auto=0 "$@"; }

hide() {
  kept=$(mktemp -d)
  command git config --system --add safe.directory "$PWD" 2>/dev/null || true
  git ls-files -z --recurse-submodules >"$kept/tracked" 2>/dev/null || true
  cp .git/info/exclude "$kept/exclude" 2>/dev/null || true
  find . -name .git -prune -exec rm -rf {} +
  if [ "${1-}" ]; then
    find . -name __pycache__ -prune -exec rm -rf {} +
    touch "$kept/now"
    xargs -0 touch -c -h -r "$kept/now" -- <"$kept/tracked" 2>/dev/null || true
  fi
  if command git --version >/dev/null 2>&1; then
    git init --quiet --template=
    git symbolic-ref HEAD refs/heads/main
    git config user.name agent
    git config user.email agent@localhost
    mkdir .git/info
    echo '* -text -filter -ident' >.git/info/attributes
    { cat "$kept/exclude" 2>/dev/null || true; echo __pycache__/; } >.git/info/exclude
    git add --all
    git update-index --add --remove -z --stdin <"$kept/tracked" 2>/dev/null || true
    GIT_AUTHOR_DATE=2000-01-01T00:00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00:00Z \
      git commit --quiet --allow-empty --no-gpg-sign --message "Initial commit"
  fi
  # What was written as root must be the agent's to change.
  owner=$(stat -c %u:%g .)
  [ "$owner" = 0:0 ] || find . -user 0 -exec chown -h "$owner" {} +
  rm -rf "$kept"
}

if [ -e .git ]; then hide "$@"; exit; fi
for found in */.git */*/.git; do
  case $found in */*/.git) [ -e "${found%%/*}/.git" ] && continue ;; esac
  if [ -e "$found" ]; then (cd "${found%/.git}"; hide "$@"); fi
done
