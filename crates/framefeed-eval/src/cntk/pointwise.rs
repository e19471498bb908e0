//! CNTK's element-wise functions, and how each is computed.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointwise {
    /// ONNX's operation of this name, with so many operands.
    Standard(&'static str, usize),
    /// ONNX's comparison of this name, as 0 or 1.
    Comparison(&'static str),
    NotEqual,
    Sigmoid,
    Reciprocal,
    Sqrt,
    Log,
    LogPlus,
    Pow,
    Clip,
    Select,
}

/// Those that have the same name and the same values in ONNX.
const ALIKE: &str = "Abs Floor Exp Tanh Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh";

impl Pointwise {
    pub const PLUS: Self = Self::Standard("Add", 2);
    pub const MINUS: Self = Self::Standard("Sub", 2);
    pub const TIMES: Self = Self::Standard("Mul", 2);
    pub const TANH: Self = Self::Standard("Tanh", 1);

    /// The function of CNTK's with this name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "Plus" => Self::PLUS,
            "Minus" => Self::MINUS,
            "ElementTimes" => Self::TIMES,
            "Negate" => Self::Standard("Neg", 1),
            "ReLU" => Self::Standard("Relu", 1),
            "ELU" => Self::Standard("Elu", 1),
            "Equal" => Self::Comparison("Equal"),
            "Less" => Self::Comparison("Less"),
            "LessEqual" => Self::Comparison("LessOrEqual"),
            "Greater" => Self::Comparison("Greater"),
            "GreaterEqual" => Self::Comparison("GreaterOrEqual"),
            "NotEqual" => Self::NotEqual,
            "Sigmoid" | "StableSigmoid" => Self::Sigmoid,
            "Reciprocal" => Self::Reciprocal,
            "Sqrt" => Self::Sqrt,
            "Log" => Self::Log,
            "LogPlus" => Self::LogPlus,
            "Pow" => Self::Pow,
            "Clip" => Self::Clip,
            "Select" => Self::Select,
            _ => Self::Standard(ALIKE.split(' ').find(|&alike| alike == name)?, 1),
        })
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Standard(_, arity) => arity,
            Self::Sigmoid | Self::Reciprocal | Self::Sqrt | Self::Log => 1,
            Self::Comparison(_) | Self::NotEqual | Self::LogPlus | Self::Pow => 2,
            Self::Clip | Self::Select => 3,
        }
    }
}
