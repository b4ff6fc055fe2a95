package offline

// This file corrects the interpreter where it differs from Redis's Lua 5.1.

import (
	"errors"
	"fmt"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// splitAssignments rewrites "a, b = b, a" as "do local x, y = b, a; a = x; b = y end".
// The interpreter would otherwise assign to a before it reads the second value.
func splitAssignments(block []ast.Stmt) {
	for i, statement := range block {
		switch s := statement.(type) {
		case *ast.AssignStmt:
			splitInFunctions(s.Rhs...)
			if len(s.Lhs) > 1 {
				block[i] = throughLocals(s)
			}
		case *ast.LocalAssignStmt:
			splitInFunctions(s.Exprs...)
		case *ast.ReturnStmt:
			splitInFunctions(s.Exprs...)
		case *ast.FuncCallStmt:
			splitInFunctions(s.Expr)
		case *ast.FuncDefStmt:
			splitInFunctions(s.Func)
		case *ast.DoBlockStmt:
			splitAssignments(s.Stmts)
		case *ast.NumberForStmt:
			splitAssignments(s.Stmts)
		case *ast.GenericForStmt:
			splitAssignments(s.Stmts)
		case *ast.IfStmt:
			splitAssignments(s.Then)
			splitAssignments(s.Else)
		}
	}
}

func splitInFunctions(expressions ...ast.Expr) {
	for _, expression := range expressions {
		switch e := expression.(type) {
		case *ast.FunctionExpr:
			splitAssignments(e.Stmts)
		case *ast.FuncCallExpr:
			splitInFunctions(e.Args...)
		}
	}
}

func throughLocals(assignment *ast.AssignStmt) ast.Stmt {
	values := &ast.LocalAssignStmt{Exprs: assignment.Rhs}
	block := &ast.DoBlockStmt{Stmts: []ast.Stmt{values}}
	for i, target := range assignment.Lhs {
		name := fmt.Sprintf("(value %d)", i) // no script can spell this name
		values.Names = append(values.Names, name)
		block.Stmts = append(block.Stmts, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{&ast.IdentExpr{Value: name}}})
	}
	return block
}

// protectedCall is pcall. It always sets an error handler: without one, an error
// makes the interpreter cut every closure off from the local variables that it shares.
func (m *machine) protectedCall(state *glua.LState) int {
	state.CheckAny(1)
	passOn := state.NewFunction(func(*glua.LState) int { return 1 })
	err := state.PCall(state.GetTop()-1, glua.MultRet, passOn)
	failure, failed := errors.AsType[*glua.ApiError](err)
	if failed {
		state.Push(failure.Object)
	}
	state.Insert(glua.LBool(!failed), 1)
	return state.GetTop()
}
