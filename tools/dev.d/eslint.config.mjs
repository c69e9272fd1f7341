import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["tools/output/**/*.js"], languageOptions: { globals: globals.browser } },
  {
    // Tests run in Node and send functions to the browser.
    files: ["tests/**/*.{js,mjs,cjs}"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
