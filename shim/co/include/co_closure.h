/* libco's closures, for C++98 or later. Each macro takes a name and from one to seven variables.

     co_ref(shared, total);                                       shared.total refers to total
     co_func(Add, shared, step) { shared.total += step; }         a class with copies of shared and step
     co_func_end;
     stCoClosure_t* closure = new Add(shared, step);              closure->exec() runs the body */
#pragma once

struct stCoClosure_t {
  virtual ~stCoClosure_t() {}
  virtual void exec() = 0;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names. */

/* CO_EACH(f, name, a, b) is f(name, a) f(name, b). */
#define CO_EACH(f, name, ...) \
  CO_EIGHTH(__VA_ARGS__, CO_7, CO_6, CO_5, CO_4, CO_3, CO_2, CO_1, none)(f, name, __VA_ARGS__)
#define CO_EIGHTH(a, b, c, d, e, f, g, eighth, ...) eighth
#define CO_1(f, name, first) f(name, first)
#define CO_2(f, name, first, ...) f(name, first) CO_1(f, name, __VA_ARGS__)
#define CO_3(f, name, first, ...) f(name, first) CO_2(f, name, __VA_ARGS__)
#define CO_4(f, name, first, ...) f(name, first) CO_3(f, name, __VA_ARGS__)
#define CO_5(f, name, first, ...) f(name, first) CO_4(f, name, __VA_ARGS__)
#define CO_6(f, name, first, ...) f(name, first) CO_5(f, name, __VA_ARGS__)
#define CO_7(f, name, first, ...) f(name, first) CO_6(f, name, __VA_ARGS__)

/* A member hides the variable that it is named for, so the type is named beforehand. */
#define CO_TYPE(name, variable) co_type_in_##name##_of_##variable
#define CO_NAME_TYPE(name, variable) typedef __typeof__(variable) CO_TYPE(name, variable);
#define CO_REFERENCE(name, variable) CO_TYPE(name, variable) & variable;
#define CO_COPY(name, variable) CO_TYPE(name, variable) variable;
#define CO_PARAMETER(name, variable) const CO_TYPE(name, variable) & co_given_##variable,
#define CO_INITIALISER(name, variable) , variable(co_given_##variable)

#define co_ref(name, ...)                    \
  CO_EACH(CO_NAME_TYPE, name, __VA_ARGS__)   \
  struct type_##name {                       \
    CO_EACH(CO_REFERENCE, name, __VA_ARGS__) \
  } name = {__VA_ARGS__};

/* clang-format off */
#define co_func(name, ...)                                              \
  CO_EACH(CO_NAME_TYPE, name, __VA_ARGS__)                              \
  struct name : stCoClosure_t {                                         \
    CO_EACH(CO_COPY, name, __VA_ARGS__)                                 \
    name(CO_EACH(CO_PARAMETER, name, __VA_ARGS__) int = 0)              \
        : stCoClosure_t() CO_EACH(CO_INITIALISER, name, __VA_ARGS__) {} \
    void exec()

#define co_func_end }
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */
