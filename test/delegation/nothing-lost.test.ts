// Neither the user's work nor Cursor's is lost, whatever git's settings say and whatever Cursor does with git.
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeOutcome } from "../../dist/delegation/describe.js";
import { ProjectWatch } from "../../dist/delegation/files/watch.js";
import { filesUnder, isAlive, writeFiles } from "../support/world.ts";
import { useTasks } from "./rig.ts";
import { changesOf, contentsOf, GIT, leftoversIn, numbered, shell, treeOf } from "./support.ts";

const rig = useTasks();
const { run, isolate, apply } = rig;
const sh = (folder, command) => shell(rig.world, folder, command);

/** A project in which git sees neither the notebook's outputs, nor CRLF, nor the edits to two flagged files. */
function deceptiveProject() {
  const project = rig.world.project({ assumed: "1\n", skipped: "1\n" });
  const attributes = "* text=auto\n*.nb filter=strip\n";
  writeFiles(project.folder, { ".gitattributes": attributes, "a.nb": "code\nout: 1\n", crlf: "1\r\n2\r\n" });
  const flags = "git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped";
  const commit = "touch -t 202001010000 *; git add .; git commit -m Two";
  sh(project.folder, `git config filter.strip.clean "sed /^out:/d"; ${commit}; ${flags}; echo 2 | tee assumed skipped`);
  return project;
}

test("the copy has the user's bytes, and applying keeps outputs, line ends and hidden edits", async () => {
  const project = deceptiveProject();
  const outcome = await isolate(
    project.folder,
    String.raw`echo more | tee -a a.nb assumed skipped; printf '3\r\n' >> crlf`,
  );
  const git = contentsOf(join(project.folder, ".git"));
  await apply(outcome);
  const texts = ["code\nout: 1\nmore\n", "1\r\n2\r\n3\r\n", "2\nmore\n", "2\nmore\n"];
  expect(["a.nb", "crlf", "assumed", "skipped"].map(project.read)).toEqual(texts);
  expect(contentsOf(join(project.folder, ".git"))).toEqual(git);
});

test("in place, the list has the changes that git cannot see, and no file that was only touched or unignored", async () => {
  const { folder } = deceptiveProject();
  sh(folder, "git init -q lib; echo 1 > lib/a; echo old > old.log; echo '*.log' > .gitignore; mkdir d; echo 1 > d/f");
  expect((await run(folder, { task: "OWN shell touch * lib/a" })).files).toEqual([]);
  sh(folder, "touch -t 202001010000 *; git add -u");
  const edits = String.raw`printf 'code\nout: 2\n' > a.nb; printf '1\n2\n' > crlf; echo 1 | tee assumed skipped`;
  const outcome = await run(folder, {
    task: `OWN shell ${edits}; echo 2 > lib/a; echo README.md > .gitignore; mv d e`,
  });
  expect(changesOf(outcome)).toEqual([
    ...[".gitignore", "a.nb", "assumed", "crlf"].map((path) => `modified ${path}`),
    ...["deleted d/f", "added e/f", "modified lib/a", "modified skipped"],
  ]);
});

test("of the files that a task unignores, only those that it wrote count as added, however close the times", async () => {
  const { folder } = rig.world.project({ ".gitignore": "*.log\n" });
  const context = { env: rig.world.env };
  writeFiles(folder, { "before.log": "1\n" });
  const watch = new ProjectWatch({ root: folder }, join(rig.world.root, "watch"));
  await watch.start(context);
  writeFiles(folder, { "after.log": "1\n", ".gitignore": "\n" });
  expect(changesOf({ files: await watch.listChanges(context) })).toEqual(["modified .gitignore", "added after.log"]);
});

test("git in the copy says what it says in the project, and has no remote to push to", async () => {
  const project = deceptiveProject();
  const remote = "git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin HEAD";
  const work = "git tag v1; echo 1 > stashed; git stash -u; echo 1 > staged; git add staged; echo 1 > new";
  sh(project.folder, `git checkout -b topic; ${remote}; git config user.name 'Sam "Q"'; ${work}`);
  const questions = "git status -sb; git log --oneline --decorate; git stash list; git config user.name; git diff HEAD";
  const answers = [];
  rig.standIn.script = async (cursor) => {
    answers.push(await cursor.own.shell(questions), await cursor.own.shell("git push || echo refused"));
  };
  const env = { ...rig.world.env, GIT_LITERAL_PATHSPECS: "1", GIT_NAMESPACE: "x", GIT_DIFF_OPTS: "-u0" };
  expect(await run(project.folder, { task: "Go", isolate: true }, { env })).toMatchObject({
    files: [],
    kept: undefined,
  });
  expect(answers).toEqual([sh(project.folder, questions), "refused\n"]);
});

test("after an apply and an edit nearby, a follow-up brings only its own change, and sees the edit", async () => {
  const project = rig.world.project({ f: numbered(9) });
  const first = await isolate(project.folder, "sed -i.bak s/2/two/ f; rm f.bak");
  await apply(first);
  writeFileSync(join(project.folder, "f"), project.read("f").replace("4", "four").replace("two", "TWO"));
  expect((await apply(first)).status).toBe("unchanged");
  const second = await isolate(project.folder, "grep four f > seen; echo 10 >> f", { handle: first.handle });
  expect(readFileSync(second.patch.file, "utf8")).not.toMatch(/^[-+](2|two)$/m);
  await apply(second);
  expect([project.read("f"), project.read("seen")]).toEqual(["1\nTWO\n3\nfour\n5\n6\n7\n8\n9\n10\n", "four\n"]);
});

test("what the user has taken back entirely can be applied again, and git apply counts as applying", async () => {
  const project = rig.world.project({ f: numbered(9) });
  const first = await isolate(project.folder, "echo 10 >> f");
  await apply(first);
  sh(project.folder, "git checkout f");
  expect([(await apply(first)).status, project.read("f")]).toEqual(["applied", numbered(10)]);

  const other = await isolate(project.folder, "echo 11 >> f");
  sh(project.folder, `git apply ${other.patch.file}`);
  expect(changesOf(await isolate(project.folder, "touch g", { handle: other.handle }))).toEqual(["added g"]);
});

test("a conflict changes nothing, lasts through a follow-up, and gets markers only when asked", async () => {
  const project = rig.world.project({ text: "1\n", binary: "\0", gone: "1\n" });
  const { handle } = await isolate(project.folder, "echo cursor | tee text gone clean dir >> binary");
  sh(project.folder, "echo user | tee text >> binary; rm gone; mkdir dir; touch dir/mine");
  const before = treeOf(project.folder);
  const outcome = await isolate(project.folder, "echo again >> text", { handle });
  const { status, conflicts } = await apply(outcome);
  expect([status, conflicts.map(({ path }) => path).sort()]).toEqual(["conflict", ["binary", "dir", "gone", "text"]]);
  expect(treeOf(project.folder)).toEqual(before);

  const marked = await apply(outcome, true);
  const markers = "<<<<<<< yours\nuser\n=======\ncursor\nagain\n>>>>>>> Cursor's\n";
  expect(["text", "clean", "binary"].map(project.read)).toEqual([markers, "cursor\n", "\0user\n"]);
  expect(readFileSync(marked.conflicts.find(({ path }) => path === "binary").cursorVersion, "utf8")).toBe("\0cursor\n");
  expect([(await apply(outcome, true)).writes, project.read("text")]).toEqual([[], markers]);
});

test("a file that --markers could not write is still to apply, and a follow-up has Cursor's version", async () => {
  const project = rig.world.project({ binary: "\0" });
  const outcome = await isolate(project.folder, "echo cursor | tee clean >> binary");
  const { handle } = outcome;
  sh(project.folder, "echo user >> binary");
  await apply(outcome, true);
  sh(project.folder, "rm clean");
  expect((await apply(outcome, true)).writes).toMatchObject([{ path: "clean" }]);
  sh(project.folder, "echo edited > clean");
  const shown = await rig.run(project.folder, { action: "check", handle });
  expect([shown.applied, changesOf(shown)]).toEqual([undefined, ["modified binary"]]);

  await isolate(project.folder, "echo again >> binary", { handle });
  sh(project.folder, "git checkout binary");
  expect((await apply(outcome)).status).toBe("applied");
  expect(["binary", "clean"].map(project.read)).toEqual(["\0cursor\nagain\n", "edited\n"]);
});

test("a copy that vanishes is a failure, and what Cursor wrote afterwards does not read as deleting the project", async () => {
  const { folder } = rig.world.project();
  const outcome = await isolate(folder, 'rm -rf "$PWD"; mkdir "$PWD"; echo late > "$PWD/late"');
  expect(outcome).toMatchObject({
    status: "failed",
    error: { message: expect.stringContaining("vanished") },
    files: [],
  });
  expect(readFileSync(join(outcome.kept[0].folder, "late"), "utf8")).toBe("late\n");
});

test("nothing is written through a folder that has become a link, nor through a link into the project", async () => {
  const [project, outside] = [rig.world.project({ "d/f": "1\n", g: "1\n" }), rig.world.project({ f: "1\n" })];
  sh(project.folder, `ln -s ${project.folder}/g absolute`);
  const outcome = await isolate(project.folder, "echo 2 | tee -a d/f absolute; ln -s $PWD/g made");
  expect([changesOf(outcome), project.read("g")]).toEqual([["modified d/f", "modified g", "added made"], "1\n"]);
  expect(readFileSync(outcome.patch.file, "utf8")).toContain(`+${project.folder}/g\n`);
  sh(project.folder, `rm -r d; ln -s ${outside.folder} d`);
  expect((await apply(outcome, true)).conflicts).toMatchObject([{ path: "d/f", reason: "your d is in its way" }]);
  expect(changesOf(await isolate(project.folder, "true"))).toEqual([]);
  expect(outside.status()).toEqual([]);
});

test.each([
  ["stashes", `echo c > made; ${GIT} stash -u`, "a stash", "git show stash^3:made"],
  [
    "commits on another branch",
    `echo c > made; git checkout -b side; git add .; ${GIT} commit -m C; git checkout -`,
    "commits on the branch side",
    "git show side:made",
  ],
  [
    "commits on no branch",
    `echo c > made; git checkout --detach; git add .; ${GIT} commit -m C; git checkout -`,
    "the commit ",
    "git show HEAD@{1}:made",
  ],
  ["resets", "git reset --hard; git clean -fd", "a version of edited", "echo c"],
  ["restores", "git checkout -- .; git clean -fd", "a version of edited", "echo c"],
])("when Cursor %s, that work is named and kept, and the user's is not undone", async (_, command, name, recover) => {
  const project = rig.world.project({ edited: numbered(9), removed: "1\n" });
  sh(project.folder, "echo mine | tee untracked >> edited; rm removed");
  const before = treeOf(project.folder);
  const outcome = await isolate(project.folder, `${command}; sed -i.bak s/2/two/ edited; rm edited.bak`);
  expect([outcome.status, changesOf(outcome)]).toEqual(["completed", ["modified edited"]]);
  expect(describeOutcome(outcome)).toContain(`  ${name}`);
  await apply(outcome);
  before.edited.text = before.edited.text.replace("2", "two");
  expect(treeOf(project.folder)).toEqual(before);
  expect((await isolate(project.folder, "true", { handle: outcome.handle })).kept).toEqual(outcome.kept);
  expect(sh(outcome.kept[0].folder, recover)).toBe("c\n");
});

test("work on an older branch is kept, and does not undo the user's commits", async () => {
  const project = rig.world.project();
  sh(project.folder, "git branch old; echo 1 > later; git add .; git commit -m Later");
  const outcome = await isolate(project.folder, `git checkout old; echo c > made; git add .; ${GIT} commit -m C`);
  expect(describeOutcome(outcome)).toMatch(/no changes to apply.*a branch that lacks your last commit/s);
  expect(sh(outcome.kept[0].folder, "git show old:made")).toBe("c\n");
});

test("without git's help, Cursor may take back an uncommitted edit and delete an untracked file", async () => {
  const project = rig.world.project({ f: "1\n" });
  sh(project.folder, "echo debug | tee scratch >> f");
  const outcome = await isolate(project.folder, `git checkout -b work; echo 1 > f; rm scratch`);
  expect([changesOf(outcome), outcome.kept]).toEqual([["modified f", "deleted scratch"], undefined]);
});

test("work in nested clones and submodules is delivered, and ignored files and new histories are kept", async () => {
  const [project, library] = [rig.world.project({ ".gitignore": "build/\n*.log\n" }), rig.world.project()];
  const submodule = `git -c protocol.file.allow=always submodule add ${library.folder} sub`;
  sh(project.folder, `git clone ${library.folder} clone; ${submodule}`);
  const ignored = "mkdir build; echo b > build/out; echo l > ':(odd).log'";
  const command = `echo 2 | tee clone/new.log >> sub/README.md; git init -q new; echo 1 > new/a; ${ignored}`;
  const outcome = await isolate(project.folder, `${command}; git -C clone status --short > seen`);
  expect(changesOf(outcome)).toEqual(["added clone/new.log", "added new/a", "added seen", "modified sub/README.md"]);
  const items = [":(odd).log, which git ignores", "build, which git ignores", "the history in new/.git"];
  expect(new Set(outcome.kept[0].items)).toEqual(new Set(items));
  expect(Object.keys(treeOf(outcome.kept[0].folder))).toEqual([":(odd).log", "build/out"]);
  await apply(outcome);
  expect(["sub/README.md", "seen"].map(project.read)).toEqual(["A project.\n2\n", "?? new.log\n"]);
});

test("under a home folder that is a repository, a task sees and copies only its own folder", async () => {
  const home = join(rig.world.root, "dotfiles");
  writeFiles(home, { ".profile": "1\n", ".ssh/id": "secret\n", "site/index": "1\n" });
  sh(home, "git init; git add .profile; git commit -m Dotfiles");
  const [env, site] = [{ ...rig.world.env, HOME: home, XDG_STATE_HOME: join(home, "state") }, join(home, "site")];
  const git = contentsOf(join(home, ".git"));
  const task = `OWN shell ls -A .. > index; git stash -u; git log >> index; echo 2 >> ${home}/.profile`;
  const isolated = await run(site, { task, isolate: true }, { env });
  expect([changesOf(isolated), isolated.patch.root]).toEqual([["modified index"], home]);
  expect(readFileSync(isolated.patch.file, "utf8")).toMatch(/ b\/site\/index\n.*\n-1\n\+\.git\n\+site\n$/);
  const inPlace = await run(site, { task: "OWN shell echo 2 | tee -a index ../.profile" }, { env });
  expect(changesOf(inPlace)).toEqual(["modified index"]);
  const whole = await run(home, { task: "OWN shell echo $(ls -A) > seen", isolate: true }, { env });
  expect(readFileSync(whole.patch.file, "utf8")).toContain("+.git .profile\n");
  expect(contentsOf(join(home, ".git"))).toEqual(git);
});

test.each([false, true])(
  "an abort during a slow snapshot stops it, and reaches no model (isolate: %s)",
  async (isolated) => {
    const { folder } = rig.world.project();
    const [bin, pidFile] = [join(rig.world.root, "slow"), join(rig.world.root, `slow-${isolated}.pid`)];
    const real = sh(folder, "command -v git").trim();
    writeFiles(bin, {
      git: `#!/bin/sh\ncase "$*" in *--others*) echo $$ > ${pidFile}; sleep 600;; esac\nexec ${real} "$@"\n`,
    });
    chmodSync(join(bin, "git"), 0o755);
    const [stop, env] = [new AbortController(), { ...rig.world.env, PATH: `${bin}:${rig.world.env.PATH}` }];
    const running = run(folder, { task: "Go", isolate: isolated }, { env, signal: stop.signal });
    await expect.poll(() => existsSync(pidFile) && readFileSync(pidFile, "utf8")).toMatch(/\d\n/);
    stop.abort();
    expect(await running).toMatchObject({ status: "cancelled", files: [] });
    expect([rig.standIn.requests, isAlive(Number(readFileSync(pidFile, "utf8")))]).toEqual([[], false]);
  },
);

test("a follow-up works after Cursor locked a folder, and after git has pruned on both sides", async () => {
  const project = rig.world.project({ "d/f": "1\n" });
  sh(project.folder, "echo staged >> d/f; git add d/f");
  const first = await isolate(
    project.folder,
    "echo 2 | tee d/g >> d/f; chmod 000 d/g; chmod 500 d; git gc --prune=now",
  );
  expect(leftoversIn(rig.homeOf(first))).toEqual([]);
  sh(project.folder, "git reset; git reflog expire --expire=now --all; git gc --prune=now");
  await apply(await isolate(project.folder, "echo 3 >> d/f; chmod 600 d/g", { handle: first.handle }));
  expect([project.read("d/f"), project.read("d/g")]).toEqual(["1\nstaged\n2\n3\n", "2\n"]);
});

test("a sparse partial clone needs no fetch", async () => {
  const origin = rig.world.project({ "in/a": "1\n", "out/b": "2\n", "out/.gitignore": "x\n" });
  sh(origin.folder, "git config uploadpack.allowFilter true");
  sh(
    rig.world.root,
    `git clone --sparse --filter=blob:none file://${origin.folder} partial; git -C partial sparse-checkout set in`,
  );
  const folder = join(rig.world.root, "partial");
  const objects = filesUnder(join(folder, ".git/objects"));
  await apply(await isolate(folder, "git status --short > seen; echo 2 >> in/a"));
  expect(changesOf(await run(folder, { task: "OWN shell echo 3 >> in/a" }))).toEqual(["modified in/a"]);
  expect([sh(folder, "cat in/a seen"), filesUnder(join(folder, ".git/objects"))]).toEqual([
    "1\n2\n3\n?? seen\n",
    objects,
  ]);
});

test.runIf(process.platform === "linux")(
  "a name that is not UTF-8, or has a line feed, is a name like any other",
  async () => {
    const { folder } = rig.world.project();
    const [latin, broken] = [String.raw`"$(printf 'caf\351')"`, String.raw`"$(printf 'a\n"b')"`];
    sh(folder, `mkdir ${latin}; echo 1 > ${latin}/é; echo 1 > ${broken}`);
    const outcome = await isolate(folder, `echo 2 | tee -a ${latin}/é ${broken} ${latin}/${latin}`);
    sh(folder, `git apply --check ${outcome.patch.file}`);
    await apply(outcome);
    expect(sh(folder, `cat ${latin}/é ${broken} ${latin}/${latin}`)).toBe("1\n2\n1\n2\n2\n");
  },
);
