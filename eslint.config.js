// @ts-check

import js from "@eslint/js";
import globals from "globals";

// These scripts predate the linter and the type check, and are exempt from both. Never add to this list.
const EXEMPT_SCRIPTS = [
  "actions", "answer", "blocks", "bootstrap", "camera", "channel", "chart", "chart_picture", "controls", "crop",
  "desk", "dom", "doubt", "drop", "layout", "lesson", "measured", "mount", "navigation", "numbers", "opening", "pad",
  "photos", "picture", "playground", "requests", "sliders", "store", "visitor",
];

/**
 * tsc checks only the files that opt in, because it would otherwise check every exempt script that they import.
 * @type {import("eslint").Rule.RuleModule}
 */
const requireTypeCheck = {
  create: (context) => ({
    Program(node) {
      if (context.sourceCode.lines[0] !== "// @ts-check") {
        context.report({ node, message: "The first line must be `// @ts-check`." });
      }
    },
  }),
};

export default [
  { ignores: [".*/", "benchmarks/stopwatch.js", ...EXEMPT_SCRIPTS.map((name) => `ecpc_ui/static/scripts/${name}.js`)] },
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022, globals: globals.browser },
    plugins: { ecpc: { rules: { "require-type-check": requireTypeCheck } } },
    rules: { "ecpc/require-type-check": "error", eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
];
