import js from '@eslint/js';
import globals from 'globals';

const parsesMarkup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML']
  .map(property => ({ property, message: 'Names from a trace must stay text.' }));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', { code: 120, ignorePattern: '^import ' }],
      'no-restricted-properties': ['error', ...parsesMarkup],
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
    },
  },
  { files: ['tests/**', 'bench/**'], languageOptions: { globals: globals.node } },
];
