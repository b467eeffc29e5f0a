// Prints a module's API according to the TypeScript compiler: node compiler_view.mjs FILE.d.ts
// The output maps each expression, such as `Core.user` or `getUser()`, to its members. "" is the
// module itself. A member of any branch of a union counts, since narrowing can reach it.
import { createRequire } from "node:module";

const ts = createRequire(new URL("../node/", import.meta.url))("typescript");
const file = process.argv[2];
const program = ts.createProgram([file], {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  strict: true,
});
const checker = program.getTypeChecker();
const view = {};
const MAX_DEPTH = 2;

const hasIdentifierName = (symbol) =>
  /^[A-Za-z_$][\w$]*$/.test(symbol.name) && symbol.name !== "prototype";
const resolveAlias = (symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
const isDeclaredInPackage = (symbol) =>
  symbol.declarations?.every((node) => !program.isSourceFileDefaultLibrary(node.getSourceFile()));

function getUnionBranches(type) {
  if (type.flags & ts.TypeFlags.Instantiable) type = checker.getBaseConstraintOfType(type) ?? type;
  return type.isUnion() ? type.types : [type];
}

function getSymbolTypes(symbol) {
  const { Type, Value } = ts.SymbolFlags;
  const declaredTypes =
    symbol.flags & Type ? getUnionBranches(checker.getDeclaredTypeOfSymbol(symbol)) : [];
  if (!(symbol.flags & Value)) return declaredTypes;
  // The values of an enum are strings, but the enum itself has no `trim`.
  const objectTypes = declaredTypes.filter((type) => checker.getApparentType(type) === type);
  return [...objectTypes, ...getUnionBranches(checker.getTypeOfSymbol(symbol))];
}

function recordMembers(path, symbols, types, depth) {
  const members = [
    ...symbols
      .filter((symbol) => symbol.flags & ts.SymbolFlags.Module)
      .flatMap(checker.getExportsOfModule),
    ...types.flatMap((type) => checker.getPropertiesOfType(checker.getApparentType(type))),
  ].filter(hasIdentifierName);
  // An unresolved type or a string index signature permits names that are not listed.
  const isOpen = types.some(
    (type) =>
      type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.Instantiable) ||
      type.getStringIndexType(),
  );
  const names = [...new Set(members.map((member) => member.name))];
  if (names.length) view[path] = { members: names, isOpen };
  const signatures = types.flatMap((type) => type.getCallSignatures());
  if (signatures.length && path && !path.endsWith("()")) {
    const returnTypes = signatures.map((signature) => signature.getReturnType());
    recordMembers(`${path}()`, [], returnTypes.flatMap(getUnionBranches), depth);
  }
  if (depth === MAX_DEPTH) return;
  for (const name of names) {
    const memberSymbols = members.filter((member) => member.name === name).map(resolveAlias);
    if (memberSymbols.some(isDeclaredInPackage)) {
      const memberPath = path ? `${path}.${name}` : name;
      recordMembers(memberPath, memberSymbols, memberSymbols.flatMap(getSymbolTypes), depth + 1);
    }
  }
}

const module = checker.resolveExternalModuleSymbol(
  checker.getSymbolAtLocation(program.getSourceFile(file)),
);
recordMembers("", [module], getSymbolTypes(module), 0);
process.stdout.write(JSON.stringify(view));
