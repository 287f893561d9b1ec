#!/usr/bin/env bash
# Makes a course that a hub's students can hand in to. Run it once, as root. See docs/hub.md.
set -euo pipefail
usage="usage: set-up.sh INSTRUCTOR COURSE_FOLDER EXCHANGE_FOLDER TIME_ZONE"
instructor=${1:?$usage} course=${2:?$usage} exchange=${3:?$usage} zone=${4:?$usage}
checkout=$(cd "$(dirname "$0")/../.." && pwd)

# Students run the checkout's code, but must not read its answers, nor the history that has them.
chmod a+rx "$checkout" "$checkout/autograder"
chmod -R a+rX "$checkout"/{.venv,autograder/tensorschool,docs,notebooks}
for private in solutions .git autograder/tests demo my-course; do
  if [ -e "$checkout/$private" ]; then chmod 700 "$checkout/$private"; fi
done

# Anyone may write to the exchange, but nobody may remove what is another's.
install -d -m 1777 "$exchange"
"$checkout/.venv/bin/tensorschool" init "$course" --from "$checkout/solutions" \
  --exchange "$exchange" --timezone "$zone"
course_id=$(cd "$course" && "$checkout/.venv/bin/python" -c \
  'import pathlib, tensorschool.gradebook.course as c; print(c.Course.open(pathlib.Path()).directory.course_id)')
chown -R "$instructor:" "$course"
install -d -m 755 -o "$instructor" "$exchange/$course_id"

# Assignment List needs the first two in every Lab. The third keeps Validate's kernel private.
cat >"$checkout/.venv/etc/jupyter/nbgrader_config.py" <<CONFIG
c = get_config()
c.CourseDirectory.course_id = "$course_id"
c.Exchange.root = "$(cd "$exchange" && pwd)"
c.KernelManager.transport = "ipc"
CONFIG
chmod 644 "$checkout/.venv/etc/jupyter/nbgrader_config.py"
