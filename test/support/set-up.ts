const [major, minor] = process.versions.node.split(".").map(Number);

if (major < 22 || (major === 22 && minor < 19)) {
  throw new Error(
    `The tests need Node 22.19, not ${process.version}. Use "npm test", after "npm rebuild node" if need be.`,
  );
}
