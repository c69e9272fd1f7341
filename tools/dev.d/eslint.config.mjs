import js from "@eslint/js";
import globals from "globals";

export default [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
    {
        // The page's scripts share one scope. tsc checks the names across them.
        files: ["tools/output/**/*.js"],
        languageOptions: { sourceType: "script", globals: globals.browser },
        rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
    },
    {
        // Tests run in Node and send functions to the browser.
        files: ["tests/**/*.{js,mjs,cjs}"],
        languageOptions: { globals: { ...globals.node, ...globals.browser } },
    },
];
