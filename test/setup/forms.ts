// Config files as people save them. Setup adds exactly what is between « and ».
const SCHEMA = '"$schema": "https://opencode.ai/config.json"';

export const FORMS = {
  "comments and trailing commas": `// Mine\n{\n  ${SCHEMA}, // why\n  /* off */\n  "share": "disabled", // never«\n  "plugin": [URL],»\n}\n`,
  "a list with a comment on its last item": `{\n  "plugin": [\n    "./a.js"«,» // first«\n    URL»\n    // "./b.js"\n  ],\n  "share": "disabled"\n}\n`,
  "a list on one line": `{ "plugin": ["./a.js", ["./b.js", { "x": 1 }]«, URL»] }`,
  "a byte order mark, CRLF and tabs": `\uFEFF{\r\n\t${SCHEMA},\r\n\t"share": "disabled"«,\r\n\t"plugin": [URL]»\r\n}\r\n`,
  "four spaces and a list that holds only a comment": `{\n    "plugin": [ // none yet«\n        URL»\n    ]\n}`,
  "everything on one line": `{"share":"disabled"«, "plugin": [URL]»}`,
  "a variable without quotes": `{\n  "autoupdate": {env:UPDATES}«,\n  "plugin": [URL]»\n}\n`,
  "a key given twice": `{\n  "plugin": ["./a.js"],\n  "plugin": ["./b.js"«, URL»]\n}\n`,
};

/** Removal leaves an empty object in these. */
export const BLANK_FORMS = {
  "an empty file": `«{\n  "plugin": [URL]\n}\n»`,
  "only a comment": `// Nothing yet«\n{\n  "plugin": [URL]\n}\n»`,
  "an empty object": `{«\n  "plugin": [URL]\n»}\n`,
};

export const original = (form) => form.replace(/«.*?»/gs, "");
export const edited = (form, url) => form.replace(/[«»]/g, "").replace("URL", JSON.stringify(url));
